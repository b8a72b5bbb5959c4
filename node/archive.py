"""Opens the archive that the settings name."""

from node.config import Config
from storage.archive import Archive


def open_archive(config: Config) -> Archive:
    url = config.cluster.database_url
    return Archive(config.node.data_dir, url.get_secret_value() if url else None)
