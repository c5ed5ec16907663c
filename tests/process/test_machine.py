from steelyard.process.machine import processor_from


def test_processors_are_told_apart_with_or_without_a_name():
    assert processor_from(["processor\t: 0\n", "model name\t: Chip: 9\n"]) == "Chip: 9"
    arm = ["CPU implementer\t: 0x41\n", "CPU architecture: 8\n", "CPU part\t: 0xd0c\n"]
    assert processor_from(arm).endswith(" 0x41 0xd0c")
