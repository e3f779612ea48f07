from tests.runtimes.faking import fake

__all__ = ["fake"]
