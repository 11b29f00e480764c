import numpy as np
import pytest
import soundfile
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mouthed import Hints, MouthedError, VibrationLog
from mouthed.data.manifest import is_manifest
from mouthed.sensors.vibration.damage import Damage, mended
from mouthed.sensors.vibration.sensor import SENSOR

G = 9.80665
SAMPLES = np.random.default_rng(0).normal([0.5, 9.7, -1.2], 0.05, (1500, 3)).round(5)
TIMES = np.arange(len(SAMPLES)) / 1000
PHYPHOX = '"Time (s)","Acceleration x (m/s^2)","Acceleration y (m/s^2)","Acceleration z (m/s^2)","Absolute (m/s^2)"'
EUROC = "#timestamp [ns]," + ",".join(
    f"{kind}_RS_S_{axis} [{unit}]" for kind, unit in (("w", "rad s^-1"), ("a", "m s^-2")) for axis in "xyz"
)


def table(header, line, times=TIMES, samples=SAMPLES):
    return header + "\n" + "".join(line(t, *xyz) + "\n" for t, xyz in zip(times, samples.tolist(), strict=True))


def plain(times=TIMES, samples=SAMPLES):
    return table("time,x,y,z", lambda t, x, y, z: f"{t},{x},{y},{z}", times, samples)


def phyphox():
    return table(PHYPHOX, lambda t, x, y, z: f"{t:.9E},{x:.9E},{y:.9E},{z:.9E},9.8")


def metawear(times, kept=slice(None)):
    """Three samples arrive under one timestamp."""
    return table(
        f"{times},x-axis (g),y-axis (g),z-axis (g)",
        lambda t, x, y, z: f"{1560000000000 + t},2019-06-08T13.20.{t / 1000:06.3f},{t / 1000},{x / G},{y / G},{z / G}",
        (np.arange(len(SAMPLES)) // 3 * 3)[kept],
        SAMPLES[kept],
    )


LOGGERS = {
    "plain": plain,
    "plain in g": lambda: plain(samples=SAMPLES / G),
    "plain in mg and ms": lambda: plain(TIMES * 1000, SAMPLES / G * 1000),
    "phyphox": phyphox,
    "phyphox, tabs": lambda: phyphox().replace(",", "\t"),
    "phyphox, decimal commas": lambda: phyphox().replace(",", ";").replace(".", ","),
    "Sensor Logger": lambda: table(
        "time,seconds_elapsed,z,y,x", lambda t, x, y, z: f"{1700000000 * 10**9 + round(t * 1e9)},{t},{z},{y},{x}"
    ),
    "Physics Toolbox": lambda: table("\ntime,gFx,gFy,gFz,TgF,", lambda t, x, y, z: f"{t},{x / G},{y / G},{z / G},1,"),
    "EuRoC": lambda: table(EUROC, lambda t, x, y, z: f"{1403636579758555392 + round(t * 1e9)},.1,.2,.3,{x},{y},{z}"),
    "OpenEarable": lambda: table("timestamp,X,Y,Z", lambda t, x, y, z: f"{5_000_000 + round(t * 1e6)},{x},{y},{z}"),
    "other sensors between": lambda: table(
        "Gyro X,Acc X,Gyro Y,Acc Y,time_ms,Gyro Z,Acc Z", lambda t, x, y, z: f"1,{x},2,{y},{1000 * t},3,{z}\n1,,2,,0,3,"
    ),
    "a spreadsheet's": lambda: "\ufeffTake 3,,,\r\n,,,\r\n" + plain().upper().replace("\n", "\r\n") + ",,,\r\n",
    "no header": lambda: plain().partition("\n")[2],
    "no header, decimal commas": lambda: plain().partition("\n")[2].replace(",", ";").replace(".", ","),
    "MetaWear": lambda: metawear("epoch (ms),time (-07:00),elapsed (s)"),
    "MetaWear, older": lambda: metawear("epoc (ms),timestamp (+0200),elapsed (s)"),
    "killed while writing": lambda: plain() + "1.5,0.4",
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"

    def read(text, **hints):
        path.write_bytes(text.encode())
        return SENSOR.read(path, Hints(**hints))

    read.path = path
    return read


@pytest.mark.parametrize("logger", LOGGERS)
def test_every_logger_gives_the_same_log(read, logger):
    log = read(LOGGERS[logger]())
    assert (log.rate_hz, log.problems, log.simulated) == (pytest.approx(1000, abs=0.01), (), False)
    np.testing.assert_allclose(log.samples, SAMPLES, atol=1e-6)
    assert not is_manifest(read.path)


def test_a_manifest_is_not_a_log_even_with_axes_as_groups(tmp_path):
    (tmp_path / "list.csv").write_text("path,time,x,y,z\na.csv,1,2,3,4\n")
    assert is_manifest(tmp_path / "list.csv")


@settings(max_examples=40)
@example(800, 1, 0, True, True)
@example(700, 36, 0, False, True)
@example(4000, 5, 0, True, False)
@given(st.floats(700, 4000), st.integers(1, 40), st.floats(0, 0.003), st.booleans(), st.booleans())
def test_batched_late_and_rounded_times_give_the_sensors_own_clock(rate_hz, batch, jitter_s, rounded, gap):
    ticks = np.arange(4000) + 200 * gap * (np.arange(4000) >= 50 * batch)
    late_s = np.random.default_rng(batch).uniform(0, jitter_s, 4000)
    stamps_s = (ticks / rate_hz + late_s)[np.arange(4000) // batch * batch]
    log = VibrationLog.from_times(stamps_s.round(3) if rounded else stamps_s, ticks)
    assert log.rate_hz == pytest.approx(rate_hz, rel=0.005)
    assert len(log.samples) == pytest.approx(ticks[-1] + 1, abs=8 * gap)
    assert bool(len(log.lost)) == gap


def test_single_lost_samples_keep_their_places():
    kept = np.flatnonzero(np.random.default_rng(1).random(3000) > 0.05)
    log = VibrationLog.from_times(kept / 1000, kept)
    assert log.rate_hz == 1000
    np.testing.assert_allclose(log.samples[:, 0], np.arange(kept[0], kept[-1] + 1))


def test_lost_packets_of_three_samples_keep_their_places(read):
    kept = np.repeat(np.r_[True, np.random.default_rng(2).random(498) > 0.05, True], 3)
    log = read(metawear("epoch (ms),time (-07:00),elapsed (s)", kept))
    assert log.rate_hz == pytest.approx(1000, abs=0.1) and log.lost.tolist() == np.flatnonzero(~kept).tolist()


@pytest.mark.parametrize("polled_hz", [1100, 1250, 2000, 3300])
def test_samples_that_polling_repeated_count_once(read, polled_hz):
    times_s = np.arange(round(1.5 * polled_hz)) / polled_hz
    log = read(plain(times_s, SAMPLES[(1000 * times_s + 1e-6).astype(int)]))
    assert log.rate_hz == pytest.approx(1000, abs=1) and "polled" in log.problems[0]
    np.testing.assert_allclose(log.samples, SAMPLES)


@pytest.mark.parametrize("step_ms2", [0.005, 0.02, 0.04])
def test_a_coarse_sensor_repeats_itself_by_chance_and_is_left_alone(wearers, step_ms2):
    for take in range(6):
        log = mended(VibrationLog((wearers.spoken(0, take).samples / step_ms2).round() * step_ms2, 1000))
        assert (log.rate_hz, Damage.of(log)) == (1000, None)


@pytest.mark.parametrize("unit_ms2", [1, G, G / 1000])
def test_units_are_found_when_the_wearer_turns_right_over(read, unit_ms2):
    angle = np.linspace(0, 2 * np.pi, 1500)
    turning = G * np.c_[np.sin(angle), np.cos(angle), 0 * angle] + SAMPLES - SAMPLES.mean(0)
    np.testing.assert_allclose(read(plain(TIMES * 10, turning / unit_ms2)).samples, turning, atol=1e-6)


def test_a_gyroscopes_file_is_known_by_its_name_if_it_shows_no_gravity(tmp_path):
    (path := tmp_path / "Gyroscope.csv").write_text(LOGGERS["Sensor Logger"]())
    assert SENSOR.read(path, Hints()).seconds == pytest.approx(1.5)
    path.write_text(table("time,seconds_elapsed,z,y,x", lambda t, x, y, z: f"{t},{t},{z + 1.2},{y - 9.7},{x - 0.5}"))
    with pytest.raises(MouthedError, match="gyroscope"):
        SENSOR.read(path, Hints())


def test_times_that_a_spreadsheet_rounded_need_the_rate(read):
    text = table(EUROC, lambda t, x, y, z: f"1.4036E+018,0,0,0,{x},{y},{z}")
    with pytest.raises(MouthedError, match=r"spreadsheet.*--fps"):
        read(text)
    assert read(text, fps=200).seconds == 7.5


def test_units_that_nothing_tells_are_doubted_until_given(read):
    linear = SAMPLES - SAMPLES.mean(0)
    assert "--units" in read(plain(samples=linear)).problems[0]
    np.testing.assert_allclose(read(plain(samples=linear), units="g").samples, linear * G)
    named = table(PHYPHOX.replace("Acc", "Linear Acc"), lambda t, x, y, z: f"{t},{x},{y},{z},0", samples=linear)
    assert not read(named).problems


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no accelerometer axes"),
        ("time,gyro_x,gyro_y,gyro_z\n0,1,2,3\n", "gyroscope"),
        ("epoch (ms),x-axis (deg/s),y-axis (deg/s),z-axis (deg/s)\n0,1,2,3\n", "gyroscope"),
        ("t,X (°/s),Y (°/s),Z (°/s)\n0,1,2,3\n", "gyroscope"),
        ('"Time (s)","Gyroscope x (rad/s)","Gyroscope y (rad/s)","Gyroscope z (rad/s)"\n0,1,2,3\n', "gyroscope"),
        ("time,x (µT),y (µT),z (µT)\n0,1,2,3\n", "magnetometer"),
        (table("", lambda t, x, y, z: f"{x},{y},{z}"), "no time column"),
        (table("", lambda t, x, y, z: f"{t},{x},{y},{z},{z},{y},{x}"), "names no accelerometer axes"),
        ("time,x,y,z\n", "holds 0 samples"),
        ("x,y,z\n1,2,3\n", "no time column"),
        ("time,x,y,z\n0,1,2,3\n0.001,1,NaN,3\n", "line 3 has x '1', y 'NaN'"),
        ("time,x,y,z\n0,0,1,0,9,8,0,3\n", "line 2 has more cells"),
        (plain(np.r_[TIMES[:1200], TIMES[:300]]), "runs backward after sample 1200"),
        (plain(TIMES + 1e6 * (TIMES > 1)), "gaps|not steady"),
    ],
    ids=range(14),
)
def test_a_bad_log_says_why(read, text, cause):
    with pytest.raises(MouthedError, match=f"log.csv: .*({cause})"):
        read(text)


def test_any_text_gives_a_finite_log_or_a_message(fuzz, read):
    def check(rows):
        log = read("time,x,y,z\n0,1,2,3\n" + "\n".join(map("".join, rows)))
        assert np.isfinite(log.samples).all() and log.rate_hz > 0

    cells = st.sampled_from([*'0179.,;"-e\t', "1e308", "nan", ",1,2,3"])
    refusals = fuzz(st.lists(st.lists(cells, max_size=9), max_size=9), check, valid=[plain().splitlines()[2:]])
    assert all("log.csv" in refusal for refusal in refusals)


@pytest.mark.parametrize(("name", "channels"), [("a.wav", 3), ("a.flac", 1)])
def test_check_reports_a_contact_sensor(cli, tmp_path, name, channels):
    soundfile.write(tmp_path / name, np.full((6000, channels), 0.25), 4000)
    found = cli("check", tmp_path / name, "--json").json
    assert (found["seconds"], found["rate_hz"], found["mean_ms2"][:channels]) == (1.5, 4000, [0.25] * channels)


def test_check_reports_a_log_that_is_too_slow_to_verify(cli, tmp_path):
    (tmp_path / "slow.csv").write_text(plain(TIMES * 5))
    run = cli("check", tmp_path / "slow.csv", "--json")
    assert (run.code, run.json["rate_hz"], run.json["seconds"], run.json["usable"]) == (0, 200, 7.5, False)
    assert run.json["mean_ms2"] == pytest.approx(SAMPLES.mean(0), abs=1e-4)
    assert "HIGH_SAMPLING_RATE_SENSORS" in run.json["problems"][0]
