//! Tests of the two binaries, with real git and real processes. Only the model is scripted.

mod support;
