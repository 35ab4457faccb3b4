//! A cancel ends one turn, and takes nothing away.
