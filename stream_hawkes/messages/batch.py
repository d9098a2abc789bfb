"""Outputs in bulk. The many stay arrays, and become objects only for whoever reads them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, TypeVar

import msgspec

Message = TypeVar("Message")

_encode = msgspec.json.Encoder().encode


class Batch(Sequence[Message]):
    """Messages of one type, and the id of the post or series that each is about."""

    decoder: ClassVar[msgspec.json.Decoder[Any]]
    subjects: list[str]

    @abstractmethod
    def encode(self) -> list[bytes]: ...

    @cached_property
    def json(self) -> list[bytes]:
        return self.encode()

    def __len__(self) -> int:
        return len(self.subjects)

    def __iter__(self) -> Iterator[Message]:
        return map(self.decoder.decode, self.json)

    def __getitem__(self, index: Any) -> Any:
        return self.decoder.decode(self.json[index])


class Messages(Sequence[Message]):
    """A list of messages, held as `parts` that are each a list or a Batch."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.parts: list[Sequence[Message]] = []
        self.extend(messages)

    def append(self, message: Message) -> None:
        self.extend([message])

    def extend(self, messages: Iterable[Message]) -> None:
        for part in messages.parts if isinstance(messages, Messages) else [messages]:
            if isinstance(part, Batch):
                self.parts.append(part)
            elif self.parts and isinstance(self.parts[-1], list):
                self.parts[-1].extend(part)
            else:
                self.parts.append(list(part))

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __iter__(self) -> Iterator[Message]:
        return chain.from_iterable(self.parts)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Messages({list(self)})"


def as_json(messages: Iterable[Any]) -> list[bytes]:
    encoded: list[bytes] = []
    for part in Messages(messages).parts:
        encoded += part.json if isinstance(part, Batch) else map(_encode, part)
    return encoded


def as_json_lines(messages: Iterable[Any]) -> bytes:
    return b"\n".join([*as_json(messages), b""])


def subjects_of(messages: Iterable[Any]) -> list[str]:
    """The id of each one's post or series, or ""."""
    subjects: list[str] = []
    for part in Messages(messages).parts:
        subjects += part.subjects if isinstance(part, Batch) else map(_subject, part)
    return subjects


def _subject(message: Any) -> str:
    return getattr(message, "post_id", None) or getattr(message, "series_id", None) or ""
