"""Running blocks on a GPU: a thread plays a run, and a warp has the tables that 32 lanes would."""
