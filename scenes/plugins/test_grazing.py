from grazing import Energy, Grazing

from ecs_swarm import Position, World


def test_a_crowd_shares_its_food_and_starves():
    world = World(systems=[Grazing(food=1, cost=0.75)])
    places = Position([[0, 0, 0], [0, 0, 0], [5, 0, 0]])
    fish = world.add_swarm("fish", places, Energy([0.25, 1, 0.25]))
    survivors = fish.ids[1:].tolist()
    world.step()
    assert fish.ids.tolist() == survivors
    assert fish[Energy].tolist() == [0.75, 0.5]


def test_a_well_fed_fish_splits_its_energy_with_its_young():
    world = World(systems=[Grazing(food=0, cost=0, fertility=1)])
    fish = world.add_swarm("fish", Position([[1, 2, 3]]), Energy([3]))
    world.step()
    assert fish[Energy].tolist() == [1.5, 1.5]
    assert fish[Position].tolist() == [[1, 2, 3], [1, 2, 3]]
