from mouthed.sensors.endpointing import Endpointer, Span


def test_endless_motion_is_cut():
    endpointer = Endpointer(10, lead_s=0.2, pause_s=0.3)
    spans = [span for moving in [False] * 5 + [True] * 320 + [False] * 3 if (span := endpointer.step(moving))]
    assert [span for span in spans if span.final] == [Span(3, 303, True), Span(303, 328, True)]
