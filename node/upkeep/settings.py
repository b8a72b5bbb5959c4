"""The `[retention]` section."""

from pydantic import PositiveFloat

from ai.record import Record


class RetentionSettings(Record):
    max_days: PositiveFloat | None = None
    max_gigabytes: PositiveFloat | None = None
