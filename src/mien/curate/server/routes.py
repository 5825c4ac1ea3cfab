"""The URLs by which raters join, answer, and take an answer back."""

from fastapi import APIRouter
from pydantic import BaseModel

from mien.curate.server.rater_session import RaterSession
from mien.web.server.routes import Secret, Ticket, session_router
from mien.web.server.store import Json


class Name(BaseModel, strict=True):
    name: str


def rater_routes(session: RaterSession) -> APIRouter:
    router = session_router(session)

    @router.post("/join")
    def join(key: Secret, given: Name) -> Json:
        return session.join(key, given.name)

    @router.post("/undo")
    def undo(key: Secret, given: Ticket) -> Json:
        return session.undo(key, given.ticket)

    return router
