"""The URLs by which observers join a study and answer."""

from fastapi import APIRouter

from mien.study.server.observer_session import ObserverSession
from mien.web.server.routes import Secret, session_router
from mien.web.server.store import Json


def observer_routes(session: ObserverSession) -> APIRouter:
    router = session_router(session)

    @router.get("/state")
    def state(key: Secret) -> Json | None:
        return session.state(key)

    @router.post("/join")
    def join(key: Secret) -> Json | None:
        return session.state(key, join=True)

    return router
