"""An S3 server on loopback, and the settings that lead Spark to it."""

import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

import boto3
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

from tests.lake.platforms.jars import class_path

KEY = SECRET = "not-a-real-key"


@dataclass
class S3:
    endpoint: str = ""
    requests: list = field(default_factory=list)
    """(method, path, is_copy) for each request so far."""

    @property
    def client(self):
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        return boto3.client("s3", "us-east-1", endpoint_url=self.endpoint, **keys)

    def new_bucket(self, ignores_conditions=False):
        """Some servers know no If-None-Match."""
        name = f"{'careless' if ignores_conditions else 'bucket'}-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return f"s3a://{name}"

    @property
    def spark_settings(self):
        hadoop = {
            "endpoint": self.endpoint,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "connection.ssl.enabled": "false",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": KEY,
            "secret.key": SECRET,
        }
        settings = {f"spark.hadoop.fs.s3a.{name}": value for name, value in hadoop.items()}
        return settings | {"spark.driver.extraClassPath": class_path("s3")}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextmanager
def s3_server():
    s3, moto, lock = S3(), DomainDispatcherApplication(create_backend_app), threading.Lock()

    def serve(request, respond):
        # One at a time: moto checks a condition and then writes, which S3 does in one step.
        with lock:
            s3.requests.append((request["REQUEST_METHOD"], request["PATH_INFO"], "HTTP_X_AMZ_COPY_SOURCE" in request))
            if request["PATH_INFO"].startswith("/careless-"):
                request.pop("HTTP_IF_NONE_MATCH", None)
            return moto(request, respond)

    server = make_server("127.0.0.1", 0, serve, threaded=True, request_handler=_Quiet)
    s3.endpoint = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        try:
            yield s3
        finally:
            server.shutdown()
