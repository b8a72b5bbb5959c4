"""What retention must be told, so that it keeps what it should."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from storage.tables import Instance, Study, now


def note_committed(session: Session, sop_uid: str) -> bool:
    """Before a peer is told so. Returns False if retention has just removed the instance."""
    study_id = session.scalar(select(Instance.study_id).filter_by(sop_uid=sop_uid))
    unmarked = update(Study).where(Study.id == study_id, Study.committed.is_not(True))
    session.execute(unmarked.values(committed=True))
    return study_id is not None


def note_repeat(session: Session, study_id: int) -> None:
    """A study that is being sent again must not go half way through."""
    session.execute(update(Study).filter_by(id=study_id).values(repeated_at=now()))
