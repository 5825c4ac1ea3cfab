"""The URLs by which observers join a study and answer."""

from fastapi import APIRouter

from mien.web.server.routes import Answer, Secret
from mien.web.server.store import Json
from mien.web.server.trial_session import TrialSession


def observer_routes(desk: TrialSession) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/state")
    def state(key: Secret) -> Json | None:
        return desk.state(key)

    @router.post("/join")
    def join(key: Secret) -> Json | None:
        return desk.state(key, join=True)

    @router.post("/answer")
    def answer(key: Secret, given: Answer) -> Json:
        return desk.answer(key, given.ticket, given.answer, given.milliseconds)

    return router
