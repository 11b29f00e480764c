from mouthed.text.visemes import visemes


def test_sounds_that_look_alike_share_visemes():
    assert visemes("pat") == visemes("bad") == visemes("Män") != visemes("fat")
    assert visemes("你好") == visemes("你") + visemes("好") != visemes("好你")
