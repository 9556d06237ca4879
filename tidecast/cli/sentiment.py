def train() -> None:
    raise NotImplementedError


def score() -> None:
    raise NotImplementedError
