"""Looking layers up by name."""

from datetime import date

import pytest

from dmlsbm.blocks.names import layer_positions


@pytest.mark.parametrize("names", [[0.5, 1.5], [date(2020, 1, 1), date(2020, 2, 1)]])
def test_a_lone_name_of_any_type_needs_no_list(names):
    assert layer_positions(names, names[1]).tolist() == [1]
