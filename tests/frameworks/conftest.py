import pytest
from node import Node


@pytest.fixture
def make_node(tmp_path):
    made = []

    def make(python):
        made.append(Node(tmp_path / str(len(made)), python))
        return made[-1]

    yield make
    for node in made:
        node.stop()
