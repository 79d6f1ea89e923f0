"""What every folder needs: errors, array types, outputs, external tools, units and the grid."""
