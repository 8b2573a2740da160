"""Clients of `tsuyaku serve`, with the methods of Translator. They load no model and no engine."""

from tsuyaku.client.asynchronous import AsyncClient
from tsuyaku.client.blocking import Client
from tsuyaku.client.connection import ServerError

__all__ = ["AsyncClient", "Client", "ServerError"]
