"""Opens the archive that the settings name."""

from node.config import Config
from node.upkeep.marks import index_url, require_whole_index
from storage.archive import Archive


def open_archive(config: Config) -> Archive:
    require_whole_index(config.node.data_dir)
    return Archive(config.node.data_dir, index_url(config))
