"""Runs twenty asyncio workers with the OpenAI SDK, and prints how each one ended.

Usage: fan_out.py URL CALLS_FOR_EACH_WORKER
"""

import asyncio
import json
import sys

import openai


async def work(client, number):
    messages = [{"role": "user", "content": str(number)}]
    try:
        for _ in range(int(sys.argv[2])):
            stream = await client.chat.completions.create(
                model="gpt-4o", messages=messages, stream=True
            )
            async for _ in stream:
                pass
    except Exception as error:
        return getattr(error, "status_code", "stopped")
    return "finished"


async def main():
    async with openai.AsyncOpenAI(base_url=f"{sys.argv[1]}/v1", api_key="key") as client:
        print(json.dumps(await asyncio.gather(*(work(client, number) for number in range(20)))))


asyncio.run(main())
