"""What retention must know of a study, and what it leaves behind."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    # Earlier releases kept no record of an answered commitment, so their studies get NULL: not known.
    op.add_column("studies", sa.Column("committed", sa.Boolean(), nullable=True))
    op.add_column("studies", sa.Column("repeated_at", sa.DateTime(), nullable=True))
    op.create_index("ix_documents_instance_id", "documents", ["instance_id"])
    op.create_index("ix_conflicts_path", "conflicts", ["path"])
    op.create_table(
        "removals",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_uid", sa.String(), nullable=False),
        sa.Column("paths", sa.JSON(), nullable=False),
        sa.Column("sop_uids", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_removals"),
    )
    op.create_table(
        "former_reports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_uid", sa.String(), nullable=False),
        sa.Column("last_version", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("documents", sa.JSON(), nullable=False),
        sa.Column("peers", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_former_reports"),
        sa.UniqueConstraint("study_uid", name="uq_former_reports_study_uid"),
    )
    op.create_table(
        "clock_spans",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("began_at", sa.DateTime(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_clock_spans"),
    )
