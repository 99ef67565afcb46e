//! What describes this kernel and machine.
