"""A notification reaches its service, or someone hears that it did not."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from sluicegate.core.errors import InputError
from sluicegate.storage.outbox import Message
from sluicegate.storage.workspace import Workspace
from sluicegate.tasks.notifying import send

MESSAGE = Message(subject="sluicegate orders: blocked", body='Column "@everyone <!channel>" is gone.', facts={})
SERVICES = {
    "https://hooks.slack.com/services/T0000000A/B0000000B/abcdefghijklmnopqrstuvwx": "attachments",
    "https://discord.com/api/webhooks/123456789012345678/abcdefghijklmnop-qrstuvwx_yz": "content",
    "https://prod-1.westeurope.logic.azure.com:443/workflows/0123456789abcdef/triggers/manual/paths/invoke"
    "?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=abcdefgh": "attachments",
}


@pytest.fixture
def services(tmp_path, monkeypatch):
    """A proxy that answers in place of any service, and lists what each was sent."""
    authority, context, received = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    authority.issue_cert("hooks.slack.com", "discord.com", "*.westeurope.logic.azure.com").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            with context.wrap_socket(self.connection.dup(), server_side=True) as tunnel:
                Handler(tunnel, self.client_address, self.server)

        def do_POST(self):
            received.append((self.headers["Host"], json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

    with HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        for name, value in {"https_proxy": f"http://127.0.0.1:{proxy.server_port}", "no_proxy": "none.invalid"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "authority.pem"))
        yield received
        proxy.shutdown()


@pytest.mark.parametrize(("address", "field"), SERVICES.items())
def test_each_chat_service_gets_its_own_form_with_no_mention(services, address, field):
    send(MESSAGE, address)
    [(host, payload)] = services
    assert host.removesuffix(":443") in address and "is gone" in json.dumps(payload[field])
    assert "@everyone" not in json.dumps(payload) and ("slack" not in host or "<!channel>" not in json.dumps(payload))


def test_a_redirect_is_posted_to_or_counts_as_not_sent(webhook):
    url, received = webhook
    send(MESSAGE, f"{url}/301")
    with pytest.raises(InputError, match="answered 302"):
        send(MESSAGE, f"{url}/302")
    assert [each["text"].partition("\n")[0] for each in received] == [MESSAGE.subject]


def test_a_block_that_fails_is_reported_and_the_message_is_sent_by_the_next_run(run, examples, webhook, workspace):
    from prefect.blocks.notifications import SlackWebhook

    (url, received), pipeline = webhook, Workspace.at(workspace).pipeline("orders")
    SlackWebhook(url=f"{url.replace('http', 'json')}/broken").save("failing", overwrite=True)
    options = {"source": examples / "orders-2026-03-01.csv", "notify_on": ["cleaned"]}
    result = run("clean", notify="slack-webhook/failing", **options)
    assert (
        result.status == "ok"
        and "was not sent" in result.attention[0]
        and pipeline.status()["attention"] == result.attention
    )
    assert run("clean", notify=url, **options).status == "unchanged" and not pipeline.status()["attention"]
    assert received[-1]["events"] == ["cleaned"]
