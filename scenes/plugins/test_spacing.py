from spacing import Gap, Spacing

from ecs_swarm import Position, World


def test_gaps_are_distances_to_the_nearest_neighbour():
    world = World(systems=[Spacing()])
    fish = world.add_swarm("fish", Position([[0, 0, 0], [1, 0, 0], [1, 4, 0]]))
    world.step()
    assert fish[Gap].tolist() == [1, 1, 4]
    assert fish.metrics()["mean_gap"] == 2
