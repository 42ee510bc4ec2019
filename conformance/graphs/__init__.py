"""Draw graphs: patterns, links and free compositions, with open dimensions and several feeds."""
