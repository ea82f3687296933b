from thermocline import Thermocline

from ecs_swarm import Direction, Influence, Position, World


def test_only_fish_in_cold_water_want_to_rise():
    world = World(systems=[Thermocline(height=0, strength=0.5)])
    fish = world.add_swarm("fish", Position([[0, -3, 0], [0, 2, 0]]), Direction([1, 0, 0]))
    world.step()
    assert fish[Influence].tolist() == [[1, 1.5, 0], [1, 0, 0]]
