/* Prints the most passes that each function of a table makes, over all its inputs. */
#include <stdio.h>

typedef unsigned long counter(unsigned long byte, unsigned long nibble);

extern counter *functions[];
extern const unsigned long most;

int main(void) {
    for (counter **function = functions; *function; function++) {
        unsigned long longest = 0;
        for (unsigned long input = 0; input < 4096 && longest < most; input++) {
            unsigned long passes = (*function)(input >> 4, input & 15);
            longest = passes > longest ? passes : longest;
        }
        printf("%lu\n", longest);
    }
    return 0;
}
