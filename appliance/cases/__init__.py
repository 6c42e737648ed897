"""Where expected cases come from: a CSV list, or a DICOM worklist."""
