"""What an experiment is: settings, and a way to draw instances."""

import zlib
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

Split = Literal["train", "validation", "test"]


def generator(seed: int, name: str) -> np.random.Generator:
    """The random stream called `name`, which no other stream's use can change."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


class Draw(NamedTuple):
    """A request for instances."""

    size: int
    split: Split  # which part of a finite data set they may come from
    random: np.random.Generator  # this set's own stream
    seed: int  # for what all sets share, through `generator`


class Experiment(BaseModel):
    """A distribution of instances. The fields are its settings; a shift changes some of them."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    problem: ClassVar[str]  # a name or a .py file
    unstored: ClassVar[tuple[str, ...]] = ()  # arrays that only solving needs

    def sample(self, draw: Draw) -> dict[str, Any]:
        """The problem's arrays, and optionally `group` [N], equal for dependent instances."""
        raise NotImplementedError

    def fetch(self) -> list[Path]:
        """Get and verify the files that `sample` reads."""
        return []

    def caveat(self) -> str:
        """A line to print on every figure of these instances."""
        return ""
