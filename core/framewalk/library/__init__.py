"""The public objects of `import framewalk`. What has no underscore here is a promise to users."""
