import re

import aiohttp

from stream_hawkes.models.simulate import firehose
from tests.deployment import Deployment, wait_until
from tests.web.scene import get


async def test_two_workers_with_no_port_given_each_show_the_whole_stream(
    kafka_address, redis_url, name, tmp_path
):
    batches = list(firehose(hours=4, posts_per_hour=500))
    with Deployment(kafka_address, redis_url, name, tmp_path, partitions=4) as deployment:
        del deployment.env["STREAM_HAWKES_PORT"]
        workers = [deployment.start_worker("--partitions", "4") for _ in range(2)]
        wait_until(lambda: len({beat.worker for beat in deployment.heartbeats()}) == 2, "both")
        for events in batches:
            deployment.produce(events)
        deployment.wait_until_caught_up()

        published = wait_until(lambda: deployment.read("forecasts"), "forecasts")
        forecast_posts = {each["post_id"] for each in published if "post_id" in each}
        assert forecast_posts
        for worker in workers:
            async with aiohttp.ClientSession(
                re.search(r"Dashboard at (\S+)", worker.log)[1]
            ) as api:
                status, board = await get(api, "status"), await get(api, "board", limit=200)
            assert (status["state"], status["events"]) == ("live", sum(map(len, batches)))
            assert {post["post_id"] for post in board["posts"]} >= forecast_posts
