"""The routes that every server for collecting answers has. None of them takes a file path."""

import logging
import secrets
from collections import Counter
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from mien.errors import MienError
from mien.web.reports.pages import PACKAGE, render_page
from mien.web.server.guard import SECRET
from mien.web.server.site import Medium, Site
from mien.web.server.store import Json, Store
from mien.web.server.trial_session import Refusal, TrialSession

_TYPES = {".js": "text/javascript", ".css": "text/css"}


class Ticket(BaseModel, strict=True):
    ticket: str = Field(pattern="^[0-9a-f]{32}$")


class Answer(Ticket, strict=True):
    answer: int
    milliseconds: int = Field(ge=0, lt=2**40)


def _bearer(authorization: Annotated[str, Header()] = "") -> str:
    """Return the request's secret. It is sent in a header, which another site cannot make a browser send."""
    if not SECRET.fullmatch(secret := authorization.removeprefix("Bearer ")):
        raise Refusal(401, "This needs a key.")
    return secret


Secret = Annotated[str, Depends(_bearer)]


def session_router(session: TrialSession) -> APIRouter:
    """Return a router that takes answers. Each server adds its own routes for joining to it."""
    router = APIRouter(prefix="/api")

    @router.post("/answer")
    def answer(key: Secret, given: Answer) -> Json:
        return session.answer(key, given.ticket, given.answer, given.milliseconds)

    return router


def application(site: Site, people: APIRouter, store: Store, token: str) -> FastAPI:
    """Build the server. `people` holds the routes by which observers or raters join and answer."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for router in (_files(site, store), people, _owner(site, store, token)):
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
    router, page, results = APIRouter(), site.page(), render_page("web/server/results.html", words=site.words)
    folders = (*(PACKAGE / "web").iterdir(), site.scripts)
    files = (path for folder in folders for path in folder.glob("*") if path.suffix in _TYPES)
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
