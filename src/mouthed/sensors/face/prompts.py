"""What simulated people say: the depth paper's sentences and commands, and everyday words."""

import numpy as np

WORD_CLASSES = (
    ("and", "or", "that", "if", "like"),
    ("what", "me", "who", "you", "it"),
    ("music", "alarm", "volume", "message", "weather"),
    ("play", "switch", "continue", "set", "listen"),
    ("every", "another", "all", "some", "this"),
    ("popular", "fast", "happy", "upcoming", "warm"),
    ("from", "about", "between", "until", "after"),
    ("nearby", "here", "when", "back", "why"),
)

COMMANDS = (
    "resume", "pause", "previous", "ok google", "hey siri", "alexa start", "confirm", "accept", "cancel", "dismiss",
    "reject", "what is the weather", "take a screenshot", "set a timer", "get directions home", "send an email",
    "open twitter", "increase brightness", "watch netflix",
)  # fmt: skip

# Every letter from a to z occurs in several of these.
EVERYDAY_WORDS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "yes", "no", "please", "stop",
    "go", "left", "right", "up", "down", "next", "quick", "quiet", "question", "square", "equal", "jump", "join",
    "enjoy", "major", "jazz", "zoom", "freeze", "lazy", "puzzle", "box", "exit", "text", "relax", "brown", "blue",
    "green", "yellow", "black", "light", "door", "window", "kitchen", "garden", "coffee", "water", "phone", "photo",
    "video", "map", "book", "movie", "friend", "family", "doctor", "help", "thank", "good", "morning", "night",
    "today", "tomorrow", "show", "find", "close", "move", "give", "bring", "check", "share", "save", "delete",
    "louder", "slowly", "very", "with",
)  # fmt: skip


def draw_prompt(rng: np.random.Generator) -> str:
    """Return a sentence of one word from each class, a command, or a few everyday words."""
    kind = rng.random()
    if kind < 0.45:
        return " ".join(rng.choice(words) for words in WORD_CLASSES)
    if kind < 0.7:
        return str(rng.choice(COMMANDS))
    return " ".join(rng.choice(EVERYDAY_WORDS, rng.integers(2, 7)))


def prompt_grammar() -> str:
    """Return the JSGF grammar of all that `draw_prompt` can say."""
    sentence = "\n    ".join(f"({' | '.join(words)})" for words in WORD_CLASSES)
    return (
        "#JSGF V1.0;\ngrammar prompts;\n"
        f"public <sentence> = {sentence};\n"
        f"public <command> = {' | '.join(COMMANDS)};\n"
        f"public <words> = ({' | '.join(EVERYDAY_WORDS)})+;\n"
    )


# The sonar paper's 41 words, as commands, strings of digits and requests.
SONAR_GRAMMAR = """#JSGF V1.0;
grammar sonar;
public <command> = [yes | no] <order> [(and | or | but | and then) <order>];
public <digits> = <digit> <digit> [<digit>] [<digit>] [<digit>] [<digit>];
public <request> = ((can | will) you | i need you to | i (can | will)) (help [you] | <order>);
<order> = volume (up | down) | (turn | go) (left | right | up | down) | turn it (on | off) | shut (down | it off)
    | (mute | unmute | stop) [it] [again] | turn the volume (louder | lower);
<digit> = zero | one | two | three | four | five | six | seven | eight | nine;
"""
