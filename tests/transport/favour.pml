/* The favour of ringbuf/layout.h, which gives the turn of ring.pml without a locked instruction. One publisher may seek
 * it at any time, and either may die at any step. The favourite does not fence, so its stores wait in a buffer while its
 * loads go ahead. Spin checks that rows get dense offsets, one each, and that the survivors always finish. Each NO_* macro
 * takes out a step that one of those depends on. */
#define PUBLISHERS 2
#define ROWS 3
#define ORPHANED 9
#define ALL 99
#define ENDING 16
#define FENCED 32
#define TICKET (favourite % ENDING)

/* `stamped` is what eddy_ring_head finds. */
byte turn, favourite, head, stamped;
byte appending[PUBLISHERS];
bool dead[PUBLISHERS];

/* The store to `appending` that nobody else sees yet, or 0. Later stores come after it. */
byte buffered[PUBLISHERS];

byte filling; /* how many are writing to a slot */

inline drain(who) {
    if
    :: buffered[who] != 0 -> appending[who] = buffered[who]; buffered[who] = 0
    :: else
    fi
}

inline append(offset) {
    atomic { assert(offset == stamped && filling == 0); filling++; fills = true };
    atomic { drain(me); stamped = offset + 1; filling--; fills = false; rows++ }
}

inline announce(value) {
    atomic { drain(me); buffered[me] = value }
}

/* Sets `has_turn`, or waits until whoever is in the way has moved. */
inline contend() {
    if
    :: atomic { turn == 0 -> turn = me + 1 }
    :: atomic { turn == ORPHANED -> turn = me + 1 };
       if
       :: favourite == 0 -> head = stamped
       :: else
       fi
    fi;
    has_turn = true;
    if
    :: favourite != 0 && TICKET != me + 1 ->
        if
        :: favourite < FENCED ->
#ifndef NO_MARK
            favourite = TICKET + ENDING;
#endif
#ifndef NO_BARRIER
            atomic { drain(TICKET - 1) };
#endif
            favourite = TICKET + ENDING + FENCED
        :: else
        fi;
        seen = appending[TICKET - 1];
#ifndef NO_WAIT
        if
        :: seen > stamped -> atomic { turn = 0; has_turn = false }; favourite == 0 || appending[TICKET - 1] <= stamped
        :: else
        fi;
#endif
        seen = 0
    :: else
    fi;
    if
    :: has_turn && favourite != 0 ->
#ifndef NO_REPAIR
        head = stamped;
#endif
        favourite = 0
    :: else
    fi
}

proctype publisher(byte me) {
    byte rows, seen, lane;
    bool favoured, has_turn, fills;
    {
        do
        :: rows == ROWS -> break
        :: rows < ROWS && !favoured ->
            contend();
            if
            :: !has_turn
            :: has_turn -> append(head); head++; turn = 0
            :: has_turn && me == 0 -> favourite = me + 1; turn = 0; favoured = true; lane = head
            fi;
            has_turn = false
        :: rows < ROWS && favoured -> /* eddy_commit, whose stamp ends its append */
            announce(lane + 1);
            if
            :: favourite == me + 1 -> append(lane); lane++
            :: else -> atomic { buffered[me] = 0; appending[me] = 0; favoured = false; lane = 0 }
            fi
        :: rows < ROWS && favoured -> /* leave_lane, and an append by the library */
            announce(ALL);
            if
            :: favourite == me + 1 -> atomic { drain(me); head = lane }; append(head); head++; lane++
            :: else -> atomic { favoured = false; lane = 0 }
            fi;
            atomic { buffered[me] = 0; appending[me] = 0 }
        od
    } unless { dead[me] };
    /* Whoever gets a dead one's lock byte does this. */
    atomic {
        filling = filling - fills;
        buffered[me] = 0;
#ifndef NO_REAPING
        appending[me] = (dead[me] -> 0 : appending[me]);
#endif
        turn = (turn == me + 1 -> ORPHANED : turn)
    }
}

active proctype processor() {
end:
    do
    :: atomic { buffered[0] != 0 -> drain(0) }
    od
}

init {
    byte victim;
    atomic { run publisher(0); run publisher(1) };
    select (victim : 0 .. PUBLISHERS - 1);
    dead[victim] = true
}
