"""Holds the thresholds that users are promised, each with its reason."""

# Effort.
BUDGET_SECONDS = 600.0  # for a command, unless the user gives another
DEAR_TRIAL_SECONDS = 1.5  # once a cause is known, other ways at this price can wait until it is mended
EXPLORING_SECONDS = 3.0, 15.0  # for further forms of one program: what its calls would take, within these bounds
LEAST_WORTH_SECONDS = 6.0  # that any function gets for forms of its whole: one of each kind, unless it is large
FEW_OPS = 25  # about ten lines: a maintainer reads so many, and a cut of them would be tried no sooner
SCREEN_OPS = 60  # about twenty lines: a repro may have so many, if with fewer its gap would no longer be clear
TYPICAL_CALLS = 1000  # a script that shows a fault often makes only a few of the calls that real use does
LEAST_SAVING_SECONDS = 0.5  # of a run, outside XLA: every script spends some tenths on setting up
TOO_SMALL_SHARE = 0.02  # of a run's JAX work: a function that takes less could not gain more than runs differ by
LEAST_LOOSE_OPS = 500  # fewer, outside jit, set a model up or prepare its data, and would only compile for longer
MANY_COMPILATIONS = 8  # of one function: a test suite or a search tries a few sizes on purpose
MANY_COMPILATIONS_OF_AN_OP = 50  # setting up a model compiles an op once for each shape of its layers
COSTLY_COMPILE_SECONDS = 1.0  # a few compilations that take less are not worth a change
LEAST_CACHED_SECONDS = 2.0  # of compiling, below which a persistent cache is not worth its two lines
LONG_CALL_SECONDS = 1.0  # trials make dozens of calls, so a longer one has its loops shortened

# A loss of time.
WORTH_A_LINE = 1.15  # a gain that is under its bar is still shown from here on
WORTH_REPORTING = 1.3  # times of one program differ by up to a third between runs on a shared machine
CLEAR_RATIO = 3.0  # a familiar baseline that gains this much needs no other
SLOW_OP_RATIO = 3.0  # spellings of a healthy op differ by less, and which of them wins depends on the machine
RESPELLED_RATIO = 2.0  # of the whole function: that much is worth having, even if the op alone gains less
SCALED_RATIO = 1.5  # of the whole function, by the profile, where only a cut of it can be given another form
BARRIER_RATIO = 1.5  # several places are tried, and moving a fusion's boundary often gains a little
OPTION_RATIO = 2.0  # XLA's defaults are a compromise, so some option gains a little on most programs
DONATION_RATIO = 2.0  # donating gains a little almost anywhere, by sparing an allocation
DONATION_BYTES = 4 << 20  # a smaller copy stays in the cache
LEAST_RUN_GAP = 3e-4  # seconds on a CPU, where waking the thread pool can cost this much
HOT_SHARE = 0.2  # of a call: ops that take less could not make it 1.3x faster if they were free
HOTSPOT_SHARE = 0.1  # of a call: a profile of a few calls on a busy machine may halve a share
EFFICIENT_SHARE = 0.2  # of the machine's peak: no other spelling of a matrix product this fast gains much
NEAR_PEAK_SHARE = 1 / SLOW_OP_RATIO  # of the peak, for any kernel: the same work could not be done that much faster

# A slow compilation.
ORDINARY_COMPILE_SECONDS_AN_OP = 5e-3  # healthy programs take 0.5 to 3 ms
ORDINARY_COMPILE_SECONDS = 0.75, 2.0  # nobody minds less than the first, and more than the second is worth a look
COMPILE_RATIO, LEAST_COMPILE_GAP = 1.5, 0.4  # splitting a program saves a little of any compilation
COMPILE_OPTION_RATIO = 4.0  # any program compiles sooner with less optimisation

# Memory.
MEMORY_RATIO = 2.0  # of the temporaries. It has no noise, but a scheduler may rightly trade less than this for speed
TOTAL_MEMORY_RATIO = 1.5  # with the inputs and outputs, beside which the temporaries must matter
LEAST_MEMORY_GAP = 16e6  # bytes: no cache holds this much

# Shares of a symptom that a baseline removes.
CURES = 0.8  # what is left is then within the noise of most gaps
HELPS = 0.4  # it acts on a main part of the fault

# A spelling of the user's.
SPELLING_RATIO = 1.5  # of the whole function's time, in fresh processes
SPELLING_MEMORY_RATIO = 3.0  # of the temporaries: a checkpoint saves half of almost any gradient's, at a price in time
