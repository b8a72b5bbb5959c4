"""The `[cluster]` section."""

from pydantic import SecretStr

from ai.record import Record


class ClusterSettings(Record):
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
