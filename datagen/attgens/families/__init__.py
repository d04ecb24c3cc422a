"""Distribution families, independent of XML. A parameter is a scalar, or an array with a value per row."""
