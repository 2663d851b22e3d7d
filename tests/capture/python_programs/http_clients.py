"""Posts to each URL with one HTTP client, and prints the size of the answer, or the error.

Usage: http_clients.py CLIENT URL...
"""

import asyncio
import importlib
import sys

HEADERS = {"Authorization": "Bearer s3cret", "Cookie": "s3cret", "X-Treetop-Agent": "scout"}
BODY = {"model": "model-x"}


def post_blocking(httpx, urls):
    with httpx.Client(timeout=None) as client:
        for url in urls:
            try:
                response = client.post(url, json=BODY, headers=HEADERS)
                assert response.elapsed.total_seconds() >= 0
                print(response.status_code, response.text[:100])
            except httpx.TransportError as error:
                print(type(error).__name__, error)


async def post_async(httpx, urls, client):
    async with client:
        for url in urls:
            try:
                response = await client.post(url, json=BODY, headers=HEADERS, timeout=None)
                assert response.elapsed.total_seconds() >= 0
                print(response.status_code, response.text[:100])
            except httpx.TransportError as error:
                print(type(error).__name__, error)


async def post_aiohttp(aiohttp, urls):
    async with aiohttp.ClientSession(headers=HEADERS) as session:
        for url in urls:
            try:
                async with session.post(url, json=BODY) as response:
                    body = b"".join([line async for line in response.content])
                    print(response.status, body.decode()[:100])
            except aiohttp.ClientError as error:
                print(type(error).__name__, error)


def main(client, *urls):
    name, _, style = client.partition(":")
    library = importlib.import_module(name)
    if name == "aiohttp":
        asyncio.run(post_aiohttp(library, urls))
    elif style == "async":
        asyncio.run(post_async(library, urls, library.AsyncClient()))
    elif style == "over-aiohttp":
        transport = importlib.import_module("openai").DefaultAioHttpClient()
        asyncio.run(post_async(library, urls, transport))
    else:
        post_blocking(library, urls)


main(*sys.argv[1:])
