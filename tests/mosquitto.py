"""A real MQTT broker on loopback, and a client that keeps what it hears."""

import getpass
import json
import os
import shutil
import socket
import subprocess

from paho.mqtt.client import CallbackAPIVersion, Client
from support import call, free_port, missing, need, wait_for

USER, PASSWORD = "wall", "s3cr@t/#:+x"


class Mosquitto:
    """`port` is open to all, `guarded_port` wants the password, and `tls_port` TLS as well."""

    def __init__(self, folder, tls=False):
        search = os.environ["PATH"] + os.pathsep + "/usr/sbin"
        self._program = shutil.which("mosquitto", path=search) or missing("needs mosquitto")
        folder.mkdir()
        self._folder, self.certificate = folder, folder / "broker.pem"
        self.port, self.guarded_port, self.tls_port = free_port(), free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        call("mosquitto_passwd", "-c", "-b", folder / "passwords", USER, PASSWORD)
        guard = f"password_file {folder}/passwords"
        lines = ["per_listener_settings true", f"user {getpass.getuser()}"]
        lines += [f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        lines += [f"listener {self.guarded_port} 127.0.0.1", guard]
        if tls:
            need("openssl")
            request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
            call("openssl", *request.split(), "-keyout", folder / "key", "-out", self.certificate)
            lines += [f"listener {self.tls_port} 127.0.0.1", guard]
            lines += [f"certfile {self.certificate}", f"keyfile {folder}/key"]
        self._lines, self._listeners = lines, []
        self.start()

    def start(self, *settings):
        """It remembers nothing from before."""
        (self._folder / "conf").write_text("\n".join([*settings, *self._lines]) + "\n")
        command = [self._program, "-c", str(self._folder / "conf")]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)

        def is_open():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.guarded_port)) == 0

        wait_for(is_open)

    def stop(self):
        self.process.kill()
        self.process.wait()
        while self._listeners:
            self._listeners.pop().close()

    def listen(self):
        self._listeners.append(Listener(self.port))
        return self._listeners[-1]


class Listener:
    def __init__(self, port):
        self.messages, self.now, subscribed = [], {}, []
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = self._keep
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_for(lambda: subscribed)

    def _keep(self, _client, _data, message):
        value = message.payload
        if not message.topic.endswith("/snapshot"):
            value = json.loads(value) if value.startswith(b"{") else value.decode()
        self.messages.append((message.topic, value))
        self.now[message.topic] = value

    def of(self, topic):
        return [value for name, value in list(self.messages) if name == topic]

    def until(self, topic, text=None, timeout_s=30, **wanted):
        """Wait for the topic to hold this text, or JSON with these values."""

        def holds():
            value = self.now.get(topic)
            if text is not None:
                return value == text
            return isinstance(value, dict) and wanted.items() <= value.items() and value

        try:
            return wait_for(holds, timeout_s)
        except AssertionError:
            raise AssertionError(
                f"{topic} is {self.now.get(topic)!r}, not {text or wanted}"
            ) from None

    def publish(self, topic, text, retain=False):
        self._client.publish(topic, text, qos=1, retain=retain).wait_for_publish(30)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
