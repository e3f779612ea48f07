"""Ops by family. Each is one declaration: a kernel, a type rule and a category."""
