"""The URLs of a server that collects answers. None of them takes a path."""

import logging
import secrets
from collections import Counter
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from mien.errors import MienError
from mien.web.desk import Desk, Medium, Refusal, Site
from mien.web.guard import SECRET
from mien.web.pages import render_page
from mien.web.raters import RatersDesk
from mien.web.store import Json, Store

_TYPES = {".js": "text/javascript", ".css": "text/css"}


class Name(BaseModel, strict=True):
    name: str


class Ticket(BaseModel, strict=True):
    ticket: str = Field(pattern="^[0-9a-f]{32}$")


class Answer(Ticket, strict=True):
    answer: int
    milliseconds: int = Field(ge=0, lt=2**40)


def _bearer(authorization: Annotated[str, Header()] = "") -> str:
    """Secrets travel in a header, which no other site can make a browser send."""
    if not SECRET.fullmatch(secret := authorization.removeprefix("Bearer ")):
        raise Refusal(401, "This needs a key.")
    return secret


Secret = Annotated[str, Depends(_bearer)]


def application(site: Site, desk: Desk | RatersDesk, store: Store, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    people = _observers(desk) if isinstance(desk, Desk) else _raters(desk)
    for router in (_files(site, store), people, _answers(desk), _owner(site, store, token)):
        app.include_router(router)

    @app.exception_handler(Refusal)
    def refused(_: Request, refusal: Refusal) -> Response:
        return JSONResponse({"detail": str(refusal)}, refusal.status)

    @app.exception_handler(MienError)
    def failed(_: Request, error: MienError) -> Response:
        logging.getLogger("mien").error("error: %s", error)  # it may name a condition, so only the owner sees it
        return JSONResponse({"detail": "The server cannot do this now."}, 503)

    return app


def _files(site: Site, store: Store) -> APIRouter:
    router, page, results = APIRouter(), site.page(), render_page("results.html", words=site.words)
    files = (path for path in Path(__file__).parent.iterdir() if path.suffix in _TYPES)
    static = {path.name: Medium(path.read_bytes(), _TYPES[path.suffix]) for path in files}

    @router.get("/")
    def observers_page() -> Response:
        return HTMLResponse(page)

    @router.get("/results")
    def owners_page() -> Response:
        return HTMLResponse(results)

    @router.get("/static/{name}")
    def script(name: str) -> Response:
        return _sent(static.get(name))

    @router.get("/common/{number}")
    def common(number: int) -> Response:
        return _sent(site.common(number))

    @router.get("/media/{ticket}/{slot}")
    def medium(ticket: str, slot: int) -> Response:
        trial = store.trial(ticket)
        return _sent(site.medium(trial.content, slot) if trial else None)

    return router


def _sent(medium: Medium | None) -> Response:
    if medium is None:
        raise Refusal(404, "There is no such thing.")
    if isinstance(medium.content, Path):
        return FileResponse(medium.content, media_type=medium.media_type)
    return Response(medium.content, media_type=medium.media_type)


def _observers(desk: Desk) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/state")
    def state(key: Secret) -> Json | None:
        return desk.state(key)

    @router.post("/join")
    def join(key: Secret) -> Json | None:
        return desk.state(key, join=True)

    return router


def _raters(desk: RatersDesk) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/join")
    def join(key: Secret, given: Name) -> Json:
        return desk.join(key, given.name)

    @router.post("/undo")
    def undo(key: Secret, given: Ticket) -> Json:
        return desk.undo(key, given.ticket)

    return router


def _answers(desk: Desk | RatersDesk) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/answer")
    def answer(key: Secret, given: Answer) -> Json:
        return desk.answer(key, given.ticket, given.answer, given.milliseconds)

    return router


def _owner(site: Site, store: Store, token: str) -> APIRouter:
    def check(given: Secret) -> None:
        if not secrets.compare_digest(given, token):
            raise Refusal(403, "That is not the owner's token.")

    router = APIRouter(prefix="/api", dependencies=[Depends(check)])

    @router.get("/results")
    def results() -> Json:
        answered = store.answered()
        counts, latest = Counter(t.observer for t in answered), {t.observer: t.time for t in answered}
        observers = [{"observer": n, "answers": count, "latest": latest[n]} for n, count in counts.items()]
        return {"trials": site.trials, "observers": observers, **site.results(store)}

    @router.get("/results.csv")
    def table() -> Response:
        return Response(site.csv(store), media_type="text/csv")

    return router
