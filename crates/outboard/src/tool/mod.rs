mod family;
pub(crate) use family::Family;
