"""TensorFlow.js graph models: a GraphDef in JSON, whose constants lie in shards beside it."""
