/* Hooks for Unicorn. They run millions of times for one inference, which is too often for Python. */

/* A run of instructions that is entered at its start. */
typedef struct {
    uint64_t entries; /* how often */
    uint64_t jumps;   /* and how many of those were not by falling through */
    uint32_t size, instructions, cycles;
    uint32_t watched;
} hook_block;

typedef struct {
    hook_block *blocks; /* one for each halfword of code */
    uint64_t code_start, code_size;
    uint64_t next; /* the address that falling through leads to */
    uint64_t instructions, cycles, instruction_limit;
    uint64_t unaligned; /* the first such address that was accessed, or 0 */
    uint32_t refill, was_watched;
    void (*describe)(uint64_t address, uint32_t size); /* fills in a block on its first entry */
    void (*on_watched)(void);                          /* control has come into a watched block */
    int thumb_status; /* Unicorn's number for the status register of a Thumb core, or 0 */
    int (*stop)(void *engine);
    int (*read_register)(void *engine, int number, void *value);
    int (*write_register)(void *engine, int number, const void *value);
} hook_state;

void hook_count(void *engine, uint64_t address, uint32_t size, hook_state *state);
void hook_alignment(void *engine, int access, uint64_t address, int size, int64_t value, hook_state *state);
