//! A compiler for real-time code whose bounds are read off the machine code that ships.
