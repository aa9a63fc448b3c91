/* The protocol of ringbuf/layout.h: claim, commit, takeover and a reader's join, with death possible at every step.
 * Each statement is one load or store of shared memory, in sequential consistency, which the fences of the C code give
 * it where the order matters. Spin checks that no reader gets an unpublished or overwritten row, that a batch is
 * seen whole, and that the survivors always finish. Each NO_* macro takes out a step that one of those depends on. */
#define CAPACITY 2
#define PUBLISHERS 2
#define READER PUBLISHERS
#define ORPHANED 9
#define NONE 99
#define SLOT(offset) ((offset) % CAPACITY)
#define STAMPED(offset) (stamp[SLOT(offset)] == (offset))
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define HOLD (holds -> position : NONE)

byte stamp[CAPACITY] = NONE;
bool ends[CAPACITY];
byte row[CAPACITY];
byte head, horizon, reusable, turn;
bool holds;
byte position;

/* What the kernel knows. */
bool dead[PUBLISHERS + 1];

/* What has really happened, for the assertions. */
byte published;
byte finished;

inline repair() {
    at = head;
    do
    :: !STAMPED(at) -> break
    :: STAMPED(at) && ends[SLOT(at)] -> at++; head = at
    :: STAMPED(at) && !ends[SLOT(at)] -> at++
    od;
    at = head;
#ifndef NO_UNSTAMP
    if
    :: STAMPED(at + 1) -> stamp[SLOT(at + 1)] = NONE
    :: else
    fi
#endif
}

inline take_turn() {
    do
    :: atomic { turn == 0 -> turn = me + 1 }; break
    :: atomic { turn == ORPHANED -> turn = me + 1 }; repair(); break
#ifndef NO_TAKEOVER
    :: atomic { turn != 0 && turn != ORPHANED && dead[turn - 1] -> turn = ORPHANED }
#endif
    od
}

inline reclaim() {
    at = MIN(head + rows - CAPACITY, HOLD);
    horizon = MAX(horizon, at);
#ifndef NO_RESCAN
    at = MIN(horizon, HOLD);
#endif
    atomic { reusable = MAX(reusable, at); at = 0 }
}

inline await_room() {
    do
    :: take_turn();
       if
       :: atomic { head + rows <= reusable + CAPACITY -> assert(head == published) }; break
       :: else -> reclaim()
       fi;
       if
       :: head + rows <= reusable + CAPACITY -> break
       :: else -> turn = 0
       fi;
       if
       :: HOLD + CAPACITY >= head + rows
       :: atomic { holds && dead[READER] -> holds = false }
       fi
    od
}

proctype publisher(byte me; byte batches) {
    byte rows, at;
    {
        do
        :: batches == 0 -> break
        :: else ->
            atomic { batches--; select (rows : 1 .. 2) };
            await_room();
            atomic { at = head; row[SLOT(at)] = at + 1 };
            if
            :: rows == 2 -> row[SLOT(at + 1)] = at + 2; atomic { stamp[SLOT(at + 1)] = at + 1; ends[SLOT(at + 1)] = true }
            :: else
            fi;
            atomic {
                stamp[SLOT(at)] = at;
                ends[SLOT(at)] = rows == 1;
                published = at + rows
            };
            head = at + rows;
            atomic { turn = 0; at = 0; rows = 0 }
        od
    } unless { dead[me] };
    atomic { finished++; batches = 0; rows = 0; at = 0 }
}

proctype reader() {
    byte offset, copy;
    {
        offset = horizon;
#ifndef LOSSY
        position = offset;
        holds = true;
        offset = MAX(offset, horizon);
        position = offset;
#endif
        do
        :: STAMPED(offset) ->
            atomic { assert(offset < published); copy = row[SLOT(offset)] };
            if
#if defined(LOSSY) && !defined(NO_RECHECK)
            :: offset < horizon
#endif
            :: else -> assert(copy == offset + 1); offset++
            fi;
            atomic { position = offset; copy = 0 }
#ifdef LOSSY
        :: offset < horizon -> offset = horizon
        :: finished == PUBLISHERS && !STAMPED(offset) && offset >= horizon -> break
#else
        :: finished == PUBLISHERS && !STAMPED(offset) -> break
#endif
        od;
        assert(offset == published)
    } unless { dead[READER] };
    atomic { offset = 0; copy = 0 }
}

/* The reader or one publisher dies, at any point up to after its end. */
init {
    atomic { run publisher(0, 1); run publisher(1, 2); run reader() };
    if
    :: dead[0] = true
    :: dead[READER] = true
    fi
}
