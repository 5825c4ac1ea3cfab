"""The URLs by which raters join, answer, and take an answer back."""

from fastapi import APIRouter
from pydantic import BaseModel

from mien.curate.server.rater_session import RaterSession
from mien.web.server.routes import Answer, Secret, Ticket
from mien.web.server.store import Json


class Name(BaseModel, strict=True):
    name: str


def rater_routes(desk: RaterSession) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/join")
    def join(key: Secret, given: Name) -> Json:
        return desk.join(key, given.name)

    @router.post("/undo")
    def undo(key: Secret, given: Ticket) -> Json:
        return desk.undo(key, given.ticket)

    @router.post("/answer")
    def answer(key: Secret, given: Answer) -> Json:
        return desk.answer(key, given.ticket, given.answer, given.milliseconds)

    return router
