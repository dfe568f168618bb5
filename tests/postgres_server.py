"""A PostgreSQL server of our own on the loopback. Run as a script, it says if the tests had to skip it."""

import atexit
import contextlib
import functools
import importlib.util
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "correct-horse"


def programs():
    """Return the folder of the server's programs, which Debian keeps off the path."""
    found = [shutil.which("postgres"), *Path("/usr/lib/postgresql").glob("*/bin/postgres")]
    return next((Path(each).resolve().parent for each in found if each), None)


def why_unavailable():
    if os.name == "nt":
        return "the tests cannot start a server on Windows"
    if not importlib.util.find_spec("psycopg"):
        return "psycopg is not installed"
    return None if programs() else "no PostgreSQL server is installed"


def pooler_program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    def __init__(self, *, fsync=False, standby_of=None):
        self.folder, self.fsync = Path(tempfile.mkdtemp(prefix="postgres-")), fsync
        # The server refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        if standby_of:
            self.run("pg_basebackup", f"--dbname={standby_of.url()}", "-R", "--checkpoint=fast", "--no-sync")
        else:
            self.run(
                "initdb",
                "--username=shop",
                "--pwfile=password",
                "--auth=password",
                "--no-sync",
                "--no-locale",
            )
        self.start()

    def run(self, program, *arguments):
        command = [programs() / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, stdout=subprocess.DEVNULL, check=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync={self.fsync}"
        self.run("pg_ctl", "start", "--log=log", f"--options={options}")

    def crash(self):
        self.run("pg_ctl", "stop", "--mode=immediate")

    def close(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self.folder)

    def url(self, database="postgres", port=None):
        return f"postgresql://shop:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def execute(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True, client_encoding="utf8") as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"shop_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return name

    @contextlib.contextmanager
    def pooler(self, size):
        """Yield the port of a PgBouncer in transaction mode, with this many connections to the server."""
        port = free_port()
        (self.folder / "users").write_text(f'"shop" "{PASSWORD}"')
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = plain\nauth_file = users\n"
            f"pool_mode = transaction\ndefault_pool_size = {size}\nserver_round_robin = 1\n"
            "log_connections = 0\nlog_disconnections = 0\n"
        )
        command = [pooler_program(), "pooler.ini"]
        with subprocess.Popen(command, cwd=self.folder, user=self.user, stderr=subprocess.PIPE) as process:
            try:
                assert any(b"process up" in line for line in process.stderr)
                yield port
            finally:
                process.kill()


@functools.cache
def shared_server():
    server = Server()
    atexit.register(server.close)
    return server


if __name__ == "__main__":
    if reason := why_unavailable():
        print(f"The PostgreSQL tests were skipped: {reason}.")
    elif not pooler_program():
        print("The tests through a pooler were skipped: PgBouncer is not installed.")
