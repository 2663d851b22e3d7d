"""Makes calls from workers of many kinds. Each prompt is `scenario/worker`.

Usage: workers.py URL SCENARIO...
"""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

URL = sys.argv[1]
ENDPOINT = f"{URL}/chat/completions"
WORKERS = 20
blocking_client = httpx.Client(timeout=None)


def body(prompt):
    return {"messages": [{"role": "user", "content": prompt}]}


def call(prompt):
    blocking_client.post(ENDPOINT, json=body(prompt))


async def fan_out(scenario, ask, count=WORKERS):
    async def research(number):
        for _ in range(2):
            await ask(f"{scenario}/{number}")

    await asyncio.gather(*(research(number) for number in range(count)))


async def plain():
    async with httpx.AsyncClient(timeout=None) as client:

        def ask(prompt):
            return client.post(ENDPOINT, json=body(prompt))

        async def step(prompt):
            await ask(prompt)

        await ask("main/0")
        await fan_out("tasks", ask)
        await fan_out("wait_for", lambda prompt: asyncio.wait_for(step(prompt), 100))
        await fan_out("to_thread", lambda prompt: asyncio.to_thread(call, prompt))
        await asyncio.gather(*(ask(f"bare/{number}") for number in range(WORKERS)))
        await asyncio.create_task(ask("named/0"), name="critic")


def threads():
    all_are_busy = threading.Barrier(WORKERS)

    def work(number):
        all_are_busy.wait()
        call(f"threads/{number}")
        call(f"threads/{number}")

    with ThreadPoolExecutor(WORKERS, thread_name_prefix="pool") as pool:
        list(pool.map(work, range(WORKERS)))


async def langchain():
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    model = ChatOpenAI(model="model-x", base_url=URL, api_key="key")
    await fan_out("langchain", model.ainvoke, count=3)

    rounds = []

    def plan(state):
        rounds.append(model.invoke("plan/0"))

    def route(state):
        if len(rounds) < 2:
            return "plan"
        return [Send("write", {"number": number}) for number in range(3)]

    async def write(state):
        await model.ainvoke(f"write/{state['number']}")

    graph = StateGraph(dict).add_node(plan).add_node(write).add_edge(START, "plan")
    await graph.add_conditional_edges("plan", route).compile().ainvoke({})

    def draft(state):
        model.invoke("subgraph/0")

    inner = StateGraph(dict).add_node(draft).add_edge(START, "draft").compile()
    StateGraph(dict).add_node("team", inner).add_edge(START, "team").compile().invoke({})
    await model.root_async_client.close()
    model.root_client.close()


async def agent_libraries():
    import agents
    import openai
    import pydantic_ai
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agents.set_tracing_disabled(True)
    async with openai.AsyncOpenAI(base_url=URL, api_key="key") as client:
        triage = agents.Agent("Triage", model=agents.OpenAIChatCompletionsModel("model-x", client))
        await fan_out("agents", lambda prompt: agents.Runner.run(triage, prompt), count=3)
        model = OpenAIChatModel("model-x", provider=OpenAIProvider(openai_client=client))
        await fan_out("pydantic", pydantic_ai.Agent(model, name="judge").run, count=3)


if "plain" in sys.argv:
    asyncio.run(plain())
    threads()
if "uvloop" in sys.argv:
    import uvloop

    uvloop.run(plain())
if "frameworks" in sys.argv:
    asyncio.run(langchain())
    asyncio.run(agent_libraries())
blocking_client.close()
