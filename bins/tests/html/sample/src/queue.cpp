#include <stdexcept>
#include "ring.hpp"

/* Takes one item,
   or "throws". */
int Queue::pop() {
    if (items.empty() && strict)
        throw std::runtime_error("empty // queue");
    return items.take() + 0x10;
}

void Queue::drain() {
    while (!items.empty())
        items.take();
}

int wavefront(bool cdna) {
    if (cdna)
        return 64;
    return 32;
}
