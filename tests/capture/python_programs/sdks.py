"""Calls a gateway with each vendor's SDK and with LangChain, and prints each answer.

The gateway is hard-coded from the argument, except for OpenAI's, which is in `.env`.
"""

import asyncio
import sys

import anthropic
import dotenv
import openai
from google import genai
from langchain_openai import ChatOpenAI

dotenv.load_dotenv(".env")
GATEWAY = sys.argv[1]
KEY = "s3cret"
CHAT = {"model": "model-x", "messages": [{"role": "user", "content": "private words"}]}
GEMINI = {"model": "model-x", "contents": "private words"}
google = genai.Client(api_key=KEY, http_options={"base_url": GATEWAY})
langchain = ChatOpenAI(model="model-x", stream_usage=True)


def chat_text(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def claude_text(events):
    return "".join(event.delta.text for event in events if event.type == "content_block_delta")


def call_blocking():
    client = openai.OpenAI()
    print(client.chat.completions.create(**CHAT).choices[0].message.content)
    print(chat_text(client.chat.completions.create(**CHAT, stream=True)))
    claude = anthropic.Anthropic(api_key=KEY, base_url=GATEWAY)
    print(claude_text(claude.messages.create(**CHAT, max_tokens=99, stream=True)))
    print("".join(chunk.text or "" for chunk in google.models.generate_content_stream(**GEMINI)))
    print(langchain.invoke("private words").content)


async def call_async():
    for http_client in (None, openai.DefaultAioHttpClient()):
        async with openai.AsyncOpenAI(http_client=http_client) as client:
            stream = await client.chat.completions.create(**CHAT, stream=True)
            print(chat_text([chunk async for chunk in stream]))
    async with anthropic.AsyncAnthropic(api_key=KEY, base_url=GATEWAY) as claude:
        stream = await claude.messages.create(**CHAT, max_tokens=99, stream=True)
        print(claude_text([event async for event in stream]))
    async with google.aio as gemini:
        stream = await gemini.models.generate_content_stream(**GEMINI)
        print("".join([chunk.text or "" async for chunk in stream]))
    print("".join([chunk.content async for chunk in langchain.astream("private words")]))


call_blocking()
asyncio.run(call_async())
