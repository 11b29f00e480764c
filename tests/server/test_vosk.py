from hypothesis import strategies as st

from mouthed.server.service import Service
from mouthed.server.vosk import Session

CAMERA = {"width": 16, "height": 16, "intrinsics": [40, 41, 5, 4], "depth_scale": 0.001, "fps": 30}


def test_any_config_gives_a_working_stream_or_a_message(fuzz, tmp_path):
    service = Service("starter:sonar", tmp_path)

    def check(config):
        session = Session(service, config)
        assert "partial" in session.feed(bytes(1025)) and session.finish()["text"] == ""

    configs = (
        fuzz.changed({"sample_rate": 48_000}, ["probe", "depth", "phrase_list", "echo"])
        | st.fixed_dictionaries({"probe": fuzz.probes})
        | st.fixed_dictionaries({"depth": fuzz.changed(CAMERA)})
    )
    valid = [{}, {"phrase_list": ["stop"]}, {"depth": CAMERA}, *({"probe": probe} for probe in fuzz.valid_probes)]
    fuzz(configs, check, valid)
