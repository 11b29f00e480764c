import string

import numpy as np

from mouthed.sensors.face.motion import Habits, speak
from mouthed.sensors.face.prompts import COMMANDS, WORD_CLASSES, draw_prompt
from mouthed.text.visemes import ARTICULATORS


def motion(text):
    rng = np.random.default_rng(0)
    spoken = speak(text, Habits.draw(rng), 100, rng)
    return dict(zip(ARTICULATORS, spoken.articulators.T, strict=True)), (spoken.word_times_s * 100).astype(int)


def test_the_mouth_rests_outside_words_and_the_lips_close_for_m():
    curves, [(start, end)] = motion("ama")
    assert max(abs(curve[0]) + abs(curve[-1]) for curve in curves.values()) < 0.02
    middle = (start + end) // 2
    assert curves["part"][middle - 3 : middle + 3].min() < 0 < curves["part"][start + 5]


def test_a_consonant_takes_its_vowels_lip_shape():
    (rounded, [(start, _)]), (spread, _) = motion("koo"), motion("kee")
    assert rounded["spread"][start + 4] < -0.1 and spread["spread"][start + 4] > 0.2


def test_prompts_cover_the_papers_text_and_the_alphabet():
    rng = np.random.default_rng(0)
    prompts = {draw_prompt(rng) for _ in range(1000)}
    words, paper = set(" ".join(prompts).split()), {word for words in WORD_CLASSES for word in words}
    assert (len(paper), len(COMMANDS)) == (40, 19)
    assert words > paper and prompts > set(COMMANDS) and set("".join(words)) == set(string.ascii_lowercase)
