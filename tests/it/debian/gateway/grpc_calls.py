"""A gRPC server and its callers, with grpcio's defaults: FUNCTION PORT [ARGUMENT...]."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc


def serve(address):
    def deadline(_request, context):
        return str(context.time_remaining()).encode()

    def chat(requests, _context):
        for _ in requests:
            yield b"heard"

    def upload(requests, _context):
        return str(sum(map(len, requests))).encode()

    def die(_request, _context):
        yield b"last words"
        time.sleep(0.2)
        os._exit(0)

    methods = {
        "Deadline": grpc.unary_unary_rpc_method_handler(deadline),
        "Chat": grpc.stream_stream_rpc_method_handler(chat),
        "Upload": grpc.stream_unary_rpc_method_handler(upload),
        "Die": grpc.unary_stream_rpc_method_handler(die),
    }
    server = grpc.server(ThreadPoolExecutor(8))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", methods)])
    server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()


def call(address, method, size="0"):
    """Prints the answers, or the code and the message of the failure."""
    with grpc.insecure_channel(address) as channel:
        try:
            for answer in channel.unary_stream(f"/Test/{method}")(b"x" * int(size), timeout=60):
                print(answer.decode())
        except grpc.RpcError as error:
            print(f"{error.code().name}: {error.details()}")


def until_refused(address):
    with grpc.insecure_channel(address) as channel:
        try:
            for _ in range(100):
                channel.unary_unary("/Test/Deadline")(b"", timeout=60)
        except grpc.RpcError as error:
            print(f"{error.code().name}: {error.details()}")


def idle(address, method):
    """Sends 1.25 MiB on a stream, and leaves it open."""

    def requests():
        yield b"x" * (1280 << 10)
        threading.Event().wait()

    with grpc.insecure_channel(address) as channel:
        list(channel.stream_stream(f"/Test/{method}")(requests()))


if __name__ == "__main__":
    function, port, *arguments = sys.argv[1:]
    globals()[function](f"127.0.0.1:{port}", *arguments)
