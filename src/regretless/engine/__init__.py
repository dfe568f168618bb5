"""The run loops, recording, threads and the compile cache. Input reaches them already checked."""
